# wavelease run examples/migrate-modules.yaml --repo . --input library=six
goal: Stop using {{ inputs.library }}
max_parallel: 8
inputs:
  library: {description: The Python package to move away from}
  folder: {default: src}
tasks:
  - alias: find   # Only the modules that use it cost a model call.
    agent: explore
    run: |
      git grep -lzwF -e "$INPUT_LIBRARY" -- "$INPUT_FOLDER/*.py" |
        python3 -c 'import json, sys; print(json.dumps(sys.stdin.read().split("\0")[:-1]))'
  - alias: migrate
    for_each: {result_of: find}
    description: Stop using {{ inputs.library }} in {{ item }}, and keep what it does.
    writes: ["{{ item }}"]
    verify: '! grep -wF -e "$INPUT_LIBRARY" -- "$WAVELEASE_ITEM"'
  - {alias: tests, agent: tester, run: make test, depends_on: migrate}
