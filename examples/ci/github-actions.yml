# Save as .github/workflows/data.yml, and put your copy of Hallmark's repository in `uses`. Set the variables
# HALLMARK_URL and HALLMARK_WHEEL (where you keep the wheel), and the secret HALLMARK_TOKEN.
name: data
on: [push, pull_request]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: your-company/hallmark@main
        with:
          wheel: ${{ vars.HALLMARK_WHEEL }}
          url: ${{ vars.HALLMARK_URL }}
          token: ${{ secrets.HALLMARK_TOKEN }}
          gate: lake.sales.orders
