"""Which forms are compared with hardware.

In a pattern, (a|b) stands for each alternative. Patterns may be generous: ptxas says which of their
forms exist. kernels.py explains the rest of the notation.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

INTEGERS = "(u16|s16|u32|s32|u64|s64)"
BITS = "(b16|b32|b64)"
WORDS = "(u32|s32)"
LONG = "(u32|s32|u64|s64)"
HALF_FLOATS = "(f16|f16x2|bf16|bf16x2)"
FLOATS = f"(f32|f64|{HALF_FLOATS})"
SCALARS = f"({BITS}|{INTEGERS}|f32|f64)"
CONVERTIBLE = f"(u8|s8|{INTEGERS}|f16|bf16|f32|f64)"
ROUNDING = "(|.rn|.rz|.rm|.rp)"
ORDERED = "(eq|ne|lt|le|gt|ge)"
RELATIONS = f"({ORDERED}|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan)"
COMBINING = "(and|or|xor)"
SIGNS = "(u32.u32.u32|s32.s32.s32|u32.s32.u32|s32.u32.s32)"
CARRY_IN, CARRY_OUT = "add.cc.u32 %word, $u32, $u32", "addc.u32 =u32, 0, 0"

# Since Volta the scalar video instructions are emulated, and some forms then contradict the manual:
# a merge into .h1; .sat with a merge, in vshl, or on whole unsigned words; .min and .max where the
# intermediate result leaves 32 bits; vmad with .sat or a scale on unsigned words. The engine
# follows the manual, so those forms are left to tests/unit/cpu_compute_video_test.c.
PARTS = "=b32, $b32.b1, $b32.h1"
SCALAR_VIDEO = f"(| {PARTS}| =b32.b2, $b32.h0, $b32.b3, $b32|.add =b32, $b32, $b32, $b32)"
NEGATIONS = "(-$b32, $b32, $b32|$b32, $b32, -$b32|-$b32.h0, -$b32.h1, $b32)"
HALVES = "(| =b32.h0, $b32.h03, $b32.h21, $b32| =b32.h1, $b32, $b32, $b32)"
BYTES = "(| =b32.b310, $b32.b0527, $b32.b6143, $b32)"


@dataclass(frozen=True)
class Suite:
    """Its results are in results/NAME.txt."""

    patterns: list[str]
    needs_whole_warps: bool = False


def atomics(space: str, bits: int, operations: str, kinds: list[str]) -> list[str]:
    cell = f"[%{space}_cell]"
    return [
        f"st.{space}.b{bits} {cell}, ${kind}; atom.{space}.{operations}.{kind} ={kind}, {cell}, "
        f"${kind}{f', ${kind}' * (operations == 'cas')}; ld.{space}.b{bits} ={kind}, {cell}"
        for kind in kinds
    ]


SUITES = {
    "integer": Suite(
        [
            f"(add|sub)(|.sat).({INTEGERS}|u16x2|s16x2)",
            f"(mul|mad|mul24|mad24).(lo|hi)(|.sat).{INTEGERS}",
            f"(mul|mad).wide.(u16|s16|{WORDS})",
            f"mul.wide.{WORDS} =b64, $b32, (4|-3)",
            "mov.b32 %word, $b32; mad.lo.s32 %word, %word, $b32, %word; mov.b32 =b32, %word",
            f"(sad|div|rem|abs|neg).{INTEGERS}",
            f"(min|max)(|.relu).({INTEGERS}|u16x2|s16x2)",
            f"(dp4a|dp2a.lo|dp2a.hi).{WORDS}.{WORDS}",
            *(
                f"{CARRY_IN}; {instruction}; {CARRY_OUT}"
                for kind in ["u32", "s32", "u64", "s64"]
                for instruction in [
                    f"(add.cc|sub.cc|(addc|subc)(|.cc)).{kind} ={kind}, ${kind}, ${kind}",
                    f"(mad.(lo|hi).cc|madc.(lo|hi)(|.cc)).{kind} ={kind}" + f", ${kind}" * 3,
                ]
            ),
            "sub.cc.u32 =u32, $u32, $u32; subc.cc.u32 =u32, $u32, $u32; subc.u32 =u32, 0, 0",
        ]
    ),
    "bits": Suite(
        [
            f"(and|or|xor|not|cnot|shl|popc|clz|brev|bfi).(pred|{BITS})",
            f"shr.({BITS}|{INTEGERS})",
            f"(bfe|bfind|bfind.shiftamt).{LONG}",
            ".reg .s32 %offset; and.b32 %word, $b32, 31; rem.s32 %offset, $s32, 34; "
            "fns.b32 =b32, $b32, %word, %offset",
            "(shl.b32|shr.u32|shr.s32) =b32, $b32, (0|5|31|32|256)",
            "(shl.b64|shr.u64|shr.s64) =b64, $b64, (0|5|37|64|256)",
            "prmt.b32 =b32, $b32, $b32, (0x5140|0xba98|0x7f3c)",
            f"szext.(clamp|wrap).{WORDS}",
            "(bmsk|shf.l|shf.r).(clamp|wrap).b32",
            "prmt.b32(|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16)",
            "lop3.b32 =b32, $b32, $b32, $b32, (0|1|2|4|8|16|32|64|128|0x96|0xca|0xe8|255)",
            "lop3.(and|or).b32 (=b32|_)¦=pred, $b32, $b32, $b32, 0x80, $pred",
            f"mov.(pred|{SCALARS})",
            "mov.b16 (=b16, {$b8, $b8}|{=b8, =b8}, $b16)",
            "mov.b32 (=b32, {$b16, $b16}|{=b16, =b16}, $b32|{_, =b16}, $b32)",
            "mov.b32 (=b32, {$b8, $b8, $b8, $b8}|{=b8, =b8, =b8, =b8}, $b32)",
            "mov.b64 (=b64, {$b32, $b32}|{=b32, =b32}, $b64|{=b32, _}, $b64)",
            "mov.b64 (=b64, {$b16, $b16, $b16, $b16}|{=b16, =b16, =b16, =b16}, $b64)",
            "mov.b128 %quad, ({$b64, $b64}|{$b32, $b32, $b32, $b32}); "
            "mov.b128 ({=b64, =b64}|{=b32, =b32, =b32, =b32}), %quad",
            "mov.v2.b32 {=b32, =b32}, {$b32, $b32}",
        ]
    ),
    "floating": Suite(
        [
            f"(add|sub|mul|mad|fma){ROUNDING}(|.ftz)(|.sat).(f32|f64)",
            f"(add|sub|mul|fma)(|.rn)(|.ftz|.oob)(|.sat|.relu).{HALF_FLOATS}",
            f"(div|rcp|sqrt){ROUNDING}(|.ftz).(f32|f64)",
            f"(abs|neg|copysign)(|.ftz).{FLOATS}",
            f"(min|max)(|.ftz)(|.NaN)(|.xorsign.abs).{FLOATS}",
            "testp.(finite|infinite|number|notanumber|normal|subnormal).(f32|f64)",
            f"(div|rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh).(approx|full)(|.ftz).{FLOATS}",
        ]
    ),
    "compare": Suite(
        [
            f"setp.{RELATIONS}(|.ftz).({SCALARS}|f16|bf16)",
            f"setp.{RELATIONS}(|.ftz).f16x2 =pred¦=pred, $f16x2, $f16x2",
            f"setp.(lt|neu)(|.{COMBINING}).bf16x2 =pred¦=pred, $bf16x2, $bf16x2(|, $pred)",
            f"setp.lt(|.{COMBINING}).s32 (=pred|=pred¦=pred|_¦=pred), "
            "$s32, $s32(|, $pred|, !$pred)",
            f"setp.geu.{COMBINING}.f32 =pred¦=pred, $f32, $f32, $pred",
            f"set.{RELATIONS}.u32.(s32|u64|f32|f16x2)",
            f"set.(ne|lt.xor)(|.ftz).(u16|s16|{WORDS}|f32|f16|bf16|f16x2|bf16x2)"
            f".({BITS}|{INTEGERS}|{FLOATS})",
            f"selp.{SCALARS}",
            f"slct(|.ftz).{SCALARS}.(s32|f32)",
        ]
    ),
    "convert": Suite(
        [
            f"cvt({ROUNDING}|.rni|.rzi|.rmi|.rpi)(|.ftz)(|.sat).{CONVERTIBLE}.{CONVERTIBLE}",
            "cvt(|.sat).(u8|s8|u16|s16|u32|s32).(s8|u16|s32) (=b32|=b64), ($b32|$b64)",
            "cvt.rzi.(s8|u16|s32).f32 =b64, $f32",
            "cvt.(rn|rz|rna)(|.relu)(|.satfinite).(f16|bf16|tf32).f32",
            "cvt.(rn|rz)(|.relu)(|.satfinite).(f16x2|bf16x2).f32 =b32, $f32, $f32",
            "cvt.rn.satfinite(|.relu).(e4m3x2|e5m2x2).(f32 =b16, $f32, $f32|f16x2)",
            "cvt.rn(|.relu).f16x2.(e4m3x2|e5m2x2)",
            "cvt.pack.sat.(u16|s16).s32",
            "cvt.pack.sat.(u2|s2|u4|s4|u8|s8).s32.b32 =b32, $s32, $s32, $b32",
        ]
    ),
    "video": Suite(
        [
            f"(vadd|vsub|vabsdiff|vmin|vmax).{SIGNS}({SCALAR_VIDEO}|.sat {PARTS})",
            "(vadd|vsub|vmin|vmax).s32.s32.s32.sat(|.(add|min|max) =b32, $b32, $b32, $b32)",
            f"(vadd|vsub|vabsdiff|vmin|vmax).s32.{WORDS}.s32.(min|max) {PARTS}, $b32",
            f"(vshl|vshr).{WORDS}.{WORDS}.u32.(clamp|wrap){SCALAR_VIDEO}",
            f"vshr.{WORDS}.{WORDS}.u32.sat.(clamp|wrap)",
            f"vset.{WORDS}.{WORDS}.({ORDERED}|lt{SCALAR_VIDEO})",
            f"vset.u32.{WORDS}.lt.(min|max) {PARTS}, $b32",
            f"vmad.{SIGNS}(|.po)(| =b32, $b32.h1, $b32.b2, $b32)",
            f"vmad.{SIGNS} =b32, {NEGATIONS}",
            f"vmad.s32.s32.s32(|.po)(|.sat)(|.shr7|.shr15)(| {PARTS}, $b32| =b32, {NEGATIONS})",
            f"(vadd2|vsub2|vavrg2|vabsdiff2|vmin2|vmax2).{SIGNS}(|.sat|.add){HALVES}",
            f"(vadd4|vsub4|vavrg4|vabsdiff4|vmin4|vmax4).{SIGNS}(|.sat|.add){BYTES}",
            f"vset2.{WORDS}.{WORDS}.({ORDERED}|lt(|.add){HALVES})",
            f"vset4.{WORDS}.{WORDS}.({ORDERED}|lt(|.add){BYTES})",
        ]
    ),
    "exchange": Suite(
        [
            "shfl.sync.(up|down|bfly|idx).b32 =b32¦=pred, $b32, $u32, "
            "(0|31|0x1800|0x181f|$b32), -1",
            "setp.le.u32 %truth, $u32, $u32; "
            "vote.sync.((all|any|uni).pred =pred|ballot.b32 =b32), (|!)%truth, -1",
            "match.any.sync.(b32 =b32, $b32|b64 =b32, $b64), -1",
            "min.u32 %word, $u32, $u32; match.all.sync.b32 =b32¦=pred, %word, -1",
            f"redux.sync.((add|min|max).{WORDS}|(and|or|xor).b32) =b32, $b32, -1",
        ],
        needs_whole_warps=True,
    ),
    "atomic": Suite(
        [
            pattern
            for space in ["global", "shared"]
            for bits, operations, kinds in [
                (16, "cas", ["b16"]),
                (16, "add.noftz", ["f16", "bf16"]),
                (32, "cas", ["b32"]),
                (32, "(and|or|xor|exch)", ["b32"]),
                (32, "(add|inc|dec|min|max)", ["u32", "s32", "f32"]),
                (32, "add.noftz", ["f16x2", "bf16x2"]),
                (64, "cas", ["b64"]),
                (64, "(and|or|xor|exch)", ["b64"]),
                (64, "(add|min|max)", ["u64", "s64", "f64"]),
            ]
            for pattern in atomics(space, bits, operations, kinds)
        ]
    ),
}


def expand(pattern: str) -> list[str]:
    """Every form of a pattern, once. A broken bar stands for PTX's own bar, as in p|q."""
    tokens = iter(re.findall(r"[()|]|[^()|]+", pattern))

    def alternatives(rest: Iterator[str]) -> list[str]:
        done: list[str] = []
        current = [""]
        for token in rest:
            if token == ")":
                break
            if token == "|":
                done, current = done + current, [""]
            else:
                endings = alternatives(rest) if token == "(" else [token.replace("¦", "|")]
                current = [start + ending for start in current for ending in endings]
        return done + current

    return list(dict.fromkeys(alternatives(tokens)))
