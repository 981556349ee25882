name: Hallmark
description: Checks data contracts, shows what a change to them would do, and stops unless tables are certified.
inputs:
  wheel:
    description: The path or URL of Hallmark's wheel. Leave it out if `hallmark` is on the path.
  url:
    description: The server's address, for `plan` and `gate`.
  token:
    description: An API token, for `plan` and `gate`.
  check:
    description: Contracts to measure, one on each line. Their `servers` say where the data is.
  plan:
    description: A folder of contracts to compare with the server's. The plan goes in the job's summary.
  source:
    description: The server's source that those contracts are for.
  gate:
    description: Tables that must pass the gate, one on each line.
runs:
  using: composite
  steps:
    - if: inputs.wheel != ''
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: |
        python -m venv "$RUNNER_TEMP/hallmark"
        "$RUNNER_TEMP/hallmark/bin/pip" install --quiet --no-deps "$WHEEL"
        mkdir -p "$RUNNER_TEMP/hallmark-bin"
        ln -sf "$RUNNER_TEMP/hallmark/bin/hallmark" "$RUNNER_TEMP/hallmark-bin/hallmark"
        echo "$RUNNER_TEMP/hallmark-bin" >>"$GITHUB_PATH"
    - shell: bash
      env:
        HALLMARK_URL: ${{ inputs.url }}
        HALLMARK_TOKEN: ${{ inputs.token }}
        CHECK: ${{ inputs.check }}
        PLAN: ${{ inputs.plan }}
        SOURCE: ${{ inputs.source }}
        GATE: ${{ inputs.gate }}
      run: |
        [ -n "$CHECK$PLAN$GATE" ] || { echo "::error::Give check, plan or gate" && exit 2; }
        status=0
        while read -r contract; do
          [ -z "$contract" ] || hallmark check -- "$contract" || status=1
        done <<<"$CHECK"
        if [ -n "$PLAN" ]; then
          hallmark plan ${SOURCE:+--source "$SOURCE"} -- "$PLAN" | tee -a "$GITHUB_STEP_SUMMARY" || status=1
        fi
        while read -r table; do
          [ -z "$table" ] || hallmark gate --consumer "$GITHUB_REPOSITORY" -- "$table" || status=1
        done <<<"$GATE"
        exit "$status"
