"""A real build and run among paths with spaces and accents, from a source as Windows saves it."""

import subprocess

from harness import FOUND, nvcc

SOURCE = (
    b"\xef\xbb\xbf__global__ void fill(int *cell) {\r\n"
    b"\tcell[1] = 1;  // caf\xe9\r\n"
    b"}\r\n"
    b"int main() {\r\n"
    b"\tint *cell;\r\n"
    b"\tcudaMalloc(&cell, 4);\r\n"
    b"\tfill<<<1, 1>>>(cell);\r\n"
    b"}"
)


def test_from_the_source_to_a_replay(warpsan, tmp_path):
    folder = tmp_path / "mes données"
    folder.mkdir()
    source = folder / "été 日本.cu"
    source.write_bytes(SOURCE)
    build = [nvcc(), "-w", "-g", "-lineinfo", "-arch=sm_90", source.name, "-o", "l été"]
    subprocess.run(build, cwd=folder, check=True)
    options = ["--capture", "à revoir", "--write-suppressions", "déjà vu.supp"]

    run = warpsan(*options, folder / "l été", env={"WARPSAN_CACHE": str(folder / "mémoire")})
    assert run.status == FOUND
    assert "mes données/été 日本.cu:2 in fill" in run.words
    assert "cell[1] = 1; // caf\ufffd" in run.words
    assert "allocated at mes données/été 日本.cu:6 in main" in run.words
    assert warpsan("--suppressions", "déjà vu.supp", folder / "l été").status == 0

    source.rename(folder / "ailleurs.cu")
    replayed = warpsan("replay", "à revoir/fill-1.capture")
    assert "été 日本.cu:2 in fill" in replayed.words
    assert "st.global.u32" in replayed.words
