# Save as .github/workflows/data.yml. Set the variables HALLMARK_URL and HALLMARK_WHEEL (where you keep the wheel that
# scripts/release built), and the secret HALLMARK_TOKEN.
name: data
on: [push, pull_request]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      HALLMARK_URL: ${{ vars.HALLMARK_URL }}
      HALLMARK_WHEEL: ${{ vars.HALLMARK_WHEEL }}
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$HALLMARK_WHEEL"
      - name: Stop unless the inputs are certified
        run: hallmark gate lake.sales.orders --consumer "$GITHUB_REPOSITORY"
        env:
          HALLMARK_TOKEN: ${{ secrets.HALLMARK_TOKEN }}
