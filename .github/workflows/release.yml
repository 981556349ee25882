name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  wheel:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --strip --out dist
          manylinux: 2_28
      - name: Check a table with the wheel
        shell: bash
        run: |
          python -m pip install --no-index dist/*.whl
          cd "$RUNNER_TEMP"
          printf 'id\n1\n2\n' >orders.csv
          hallmark init orders.csv >orders.odcs.yaml
          python -c 'import hallmark; assert hallmark.check("orders.odcs.yaml", "orders.csv").passed'
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
  release:
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Draft a release with the wheels
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum ./*.whl >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --title "$GITHUB_REF_NAME" ./*.whl SHA256SUMS
