# Checks a CUDA program on a runner with no GPU. Copy it to .github/workflows/warpsan.yml.
name: warpsan
on: [push, pull_request]

jobs:
  check:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - name: Build warpsan
        run: |
          third_party/warpsan/scripts/build
          echo "$PWD/third_party/warpsan/build/bin" >> "$GITHUB_PATH"
          echo "$PWD/third_party/warpsan/build/cuda/bin" >> "$GITHUB_PATH"
      - name: Check the program
        run: |
          nvcc -arch=sm_90 -g -lineinfo app.cu -o app
          warpsan --require-checked --leaks --sarif warpsan.sarif --html warpsan.html ./app
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        with:
          sarif_file: warpsan.sarif
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: warpsan-report
          path: warpsan.html
