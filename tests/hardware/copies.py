"""Trials of the asynchronous copies. Every wait is bounded, so that a mistake cannot hang a GPU."""

from collections.abc import Iterator
from dataclasses import replace

from suites import expand
from trial import UNTOUCHED, Tensor, Trial, dump_tile, fill_tile, load, noise

SIZE = 4096
INPUT = noise("copies", 16 * SIZE)
SIGNALS = "mbarrier::complete_tx::bytes"
MEET = "barrier.cluster.arrive; barrier.cluster.wait;"
FINISH = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; cp.async.bulk.wait_group 0;"
OTHER_BLOCK = (
    "xor.b32 %r7, %rank, 1; mapa.shared::cluster.u32 %r8, %tile, %r7;"
    "mapa.shared::cluster.u32 %r9, %signal, %r7;"
)
POLICY = "createpolicy.fractional.L2::evict_last.b64 %d9, 1.0;"

# CUtensorMapDataType, in order, with the sizes of the elements.
KINDS = dict(
    zip(
        expand("u8|u16|u32|s32|u64|s64|f16|f32|f64|bf16|f32.ftz|tf32|tf32.ftz"),
        [1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4],
        strict=True,
    )
)


def wait(parity: int = 0) -> str:
    """If the phase never ends, the tile's first word tells."""
    return (
        "{ .reg .b32 %tries; .reg .pred %done; mov.u32 %tries, 0; AGAIN:"
        f"mbarrier.test_wait.parity.acquire.cluster.shared::cta.b64 %done, [%signal], {parity};"
        "add.u32 %tries, %tries, 1; setp.lt.and.u32 %more, %tries, 100000, !%done;"
        "@%more bra AGAIN; @!%done st.shared.u32 [%tile], 0xdead; }"
    )


def arrival(
    name: str, count: int, issue: str, blocks: int = 1, tensor: Tensor | None = None
) -> Trial:
    """Each block expects `count` bytes in its tile, which is the result."""
    text = (
        f"@%first mbarrier.init.shared.b64 [%signal], 1; {fill_tile(2 * SIZE, offset=8 * SIZE)}"
        f"@%first mbarrier.arrive.expect_tx.shared.b64 _, [%signal], {count};"
        f"{MEET} {issue} {wait()} {MEET} {dump_tile(SIZE)}"
    )
    return Trial(name, text, INPUT, UNTOUCHED * SIZE * blocks, blocks=blocks, tensor=tensor)


def departure(name: str, issue: str, tensor: Tensor | None = None) -> Trial:
    text = f"{fill_tile(SIZE)} {issue} {FINISH}"
    return Trial(name, text, INPUT, noise("targets", 4 * SIZE), tensor=tensor)


def ranges() -> Iterator[Trial]:
    copy = f"cp.async.bulk.shared::cluster.global.{SIGNALS}"
    yield arrival("load", 1200, f"@%first {copy} [%tile+48], [%in+16], 1200, [%signal];")
    yield arrival(
        "load by each lane",
        32 * 48,
        f"{POLICY} mad.lo.u32 %r0, %t, 64, %tile; mad.wide.u32 %d0, %t, 160, %in;"
        f"{copy}.L2::cache_hint [%r0], [%d0], 48, [%signal], %d9;",
    )
    yield arrival(
        "multicast",
        1024,
        "mad.lo.u32 %r0, %rank, 1024, %tile; mad.wide.u32 %d0, %rank, 512, %in;"
        f"@%first {copy}.multicast::cluster [%r0], [%d0], 512, [%signal], 3;",
        blocks=2,
    )
    between = f"shared::cluster.shared::cta.{SIGNALS}"
    for mnemonic in expand(
        f"cp.async.bulk.{between}|"
        f"cp.reduce.async.bulk.{between}.(add.(u32|u64)|(min|max).(u32|s32)|(inc|dec).u32|xor.b32)"
    ):
        issue = f"{OTHER_BLOCK} @%first {mnemonic} [%r8+16], [%tile+{SIZE}], 800, [%r9];"
        yield arrival(mnemonic, 800, issue, blocks=2)
    outwards = "global.shared::cta.bulk_group"
    for mnemonic in expand(
        f"cp.async.bulk.{outwards}|"
        f"cp.reduce.async.bulk.{outwards}.(add.(u32|s32|u64|f32|f64|noftz.(f16|bf16))"
        "|(min|max).(u32|s32|u64|s64|f16|bf16)|(inc|dec).u32|(and|or|xor).(b32|b64))"
    ):
        yield departure(mnemonic, f"@%first {mnemonic} [%out+32], [%tile+16], 4000;")


def values() -> Iterator[Trial]:
    start = OTHER_BLOCK + load(["%r0", "%r1", "%r2", "%r3"]) + load(["%d0", "%d1"])
    stores = [
        ("b32", "%r0", 4),
        ("v4.b32", "{%r0, %r1, %r2, %r3}", 16),
        ("v2.b64", "{%d0, %d1}", 16),
    ]
    for kind, operand, size in stores:
        mnemonic = f"st.async.weak.shared::cluster.{SIGNALS}.{kind}"
        issue = f"{start} mad.lo.u32 %r8, %t, 32, %r8; {mnemonic} [%r8], {operand}, [%r9];"
        yield arrival(mnemonic, 32 * size, issue, blocks=2)
    for mnemonic in expand(
        f"red.async.relaxed.cluster.shared::cluster.{SIGNALS}.(add.(u32|u64)|min.s32|max.u32|xor.b32)"
    ):
        operand, size = ("%d0", 8) if mnemonic.endswith("64") else ("%r0", 4)
        issue = f"{start} and.b32 %r7, %t, 24; add.u32 %r8, %r8, %r7;"
        yield arrival(mnemonic, 32 * size, f"{issue} {mnemonic} [%r8], {operand}, [%r9];", blocks=2)


def tensor_of(kind: str, sizes: tuple[int, ...], box: tuple[int, ...]) -> Tensor:
    strides = [(sizes[0] * KINDS[kind] + 31) // 16 * 16]
    for size in sizes[1:-1]:
        strides.append(strides[-1] * size)
    return Tensor(list(KINDS).index(kind), sizes, tuple(strides[: len(sizes) - 1]), box)


def box_bytes(tensor: Tensor) -> int:
    size = tensor.box[0] * list(KINDS.values())[tensor.kind]
    for side, step in list(zip(tensor.box, tensor.steps, strict=False))[1:]:
        size *= -(-side // step)
    return size


def place(corner: tuple[int, ...]) -> str:
    return f"[%map, {{{', '.join(map(str, corner))}}}]"


def load_box(tensor: Tensor, corner: tuple[int, ...], start: int = 0, before: str = "") -> Trial:
    mnemonic = f"cp.async.bulk.tensor.{len(corner)}d.shared::cluster.global.{SIGNALS}"
    issue = f"{before} @%first {mnemonic} [%tile+{start}], {place(corner)}, [%signal];"
    return arrival(f"load {corner} to {start} {tensor}", box_bytes(tensor), issue, tensor=tensor)


def store_box(tensor: Tensor, corner: tuple[int, ...], operation: str = "") -> Trial:
    opcode = "cp.reduce.async" if operation else "cp.async"
    mnemonic = f"{opcode}.bulk.tensor.{len(corner)}d.global.shared::cta{operation}.bulk_group"
    issue = f"@%first {mnemonic} {place(corner)}, [%tile+128];"
    return departure(f"store{operation} {corner} {tensor}", issue, replace(tensor, is_output=True))


def boxes() -> Iterator[Trial]:
    for kind, size in KINDS.items():
        unit = 16 // size
        tensor = tensor_of(kind, (5 * unit + 1, 9), (4 * unit, 6))
        yield load_box(tensor, (2 * unit, 5))
        yield store_box(tensor, (2 * unit, 5))
        if "f" in kind:
            yield load_box(replace(tensor, fill=1), (-unit, -2))
        for operation in {"u32": "add|min|inc|xor", "s32": "max", "u64": "add", "s64": "min"}.get(
            kind, "add" if "f" in kind else ""
        ).split("|"):
            if operation:
                yield from (store_box(tensor, (x, 5), f".{operation}") for x in [unit, 2 * unit])
    for rank in range(1, 6):
        tensor = tensor_of("u32", (10, 5, 4, 3, 3)[:rank], (8, 3, 4, 2, 2)[:rank])
        for steps in [(1, 1, 1, 1, 1), (1, 2, 3, 1, 2)]:
            yield load_box(replace(tensor, steps=steps), (4, -1, 1, 2, 1)[:rank])
            yield store_box(replace(tensor, steps=steps), (0, 3, 0, 1, 2)[:rank])
    for swizzle in [1, 2, 3]:
        for row, rows in [(8 << swizzle, 16), (8 << swizzle, 11), (4 << swizzle, 16)]:
            tensor = replace(tensor_of("u16", (100, 20), (row, rows)), swizzle=swizzle)
            yield from (load_box(tensor, (48, 6), start) for start in [0, 384])
            yield store_box(tensor, (8, 6))
    tensor = tensor_of("u16", (100, 20), (16, 8))
    issue = (
        "setp.eq.and.u32 %p0, %rank, 1, %first; @%p0 cp.async.bulk.tensor.2d.shared::cluster.global"
        f".{SIGNALS}.multicast::cluster [%tile], {place((8, 3))}, [%signal], 3;"
    )
    yield arrival("multicast of a box", box_bytes(tensor), issue, 2, tensor)


def built_map() -> Trial:
    """A kernel makes the map from zeroes."""
    tensor = replace(tensor_of("bf16", (70, 20), (32, 8)), swizzle=2, fill=1, steps=(1, 2))
    fields = ["global_address.b64 %in", "rank.b32 1", f"global_stride.b64 0, {tensor.strides[0]}"]
    fields += [
        "elemtype.b32 10",
        "interleave_layout.b32 0",
        "swizzle_mode.b32 2",
        "fill_mode.b32 1",
    ]
    for at in range(2):
        fields += [
            f"box_dim.b32 {at}, {tensor.box[at]}",
            f"global_dim.b32 {at}, {tensor.sizes[at]}",
        ]
        fields += [f"element_stride.b32 {at}, {tensor.steps[at]}"]
    before = f"mad.lo.u32 %r0, %t, 4, %tile; st.shared.u32 [%r0+{SIZE}], 0; bar.warp.sync -1;"
    for field in fields:
        name, kind, operands = field.replace(".", " ").split(" ", 2)
        before += f"@%first tensormap.replace.tile.{name}.shared::cta.b1024.{kind} "
        before += f"[%tile+{SIZE}], {operands};"
    before += (
        "bar.warp.sync -1; tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic"
        f".release.gpu.sync.aligned [%map], [%tile+{SIZE}], 128;"
        "fence.proxy.tensormap::generic.acquire.gpu [%map], 128; bar.sync 0;"
    )
    trial = load_box(tensor, (48, 15), before=before)
    return replace(trial, name="a map built by the kernel", tensor=tensor_of("u8", (16,), (16,)))


def small_copies() -> Iterator[Trial]:
    start = (
        f"@%first mbarrier.init.shared.b64 [%signal], 32; {fill_tile(SIZE, offset=SIZE)}"
        "mad.lo.u32 %r0, %t, 32, %tile; mad.wide.u32 %d0, %t, 48, %in; rem.u32 %r1, %t, 9;"
        "setp.lt.u32 %p0, %r1, 4;"
    )
    endings = [
        "cp.async.wait_all;",
        "cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1;",
        f"cp.async.mbarrier.arrive.noinc.shared.b64 [%signal]; {wait()}",
        f"cp.async.mbarrier.arrive.shared.b64 [%signal]; "
        f"mbarrier.arrive.shared.b64 _, [%signal]; {wait()}",
    ]
    copies = expand("cp.async.ca.shared.global [%r0], [%d0], (4|8, %r1|16, %r1|16, %p0)")
    for copy, ending in zip(copies, endings, strict=True):
        yield Trial(copy, f"{start} {copy}; {ending} {dump_tile(SIZE)}", INPUT, UNTOUCHED * SIZE)


def trials() -> list[Trial]:
    return [*small_copies(), *ranges(), *values(), *boxes(), built_map()]
