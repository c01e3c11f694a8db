# wavelease trigger add red-main examples/fix-red-build.yaml --repo URL --ci-failed main
goal: Fix the build that fails on {{ inputs.commit }}
deliver: pr
budget: {usd: 10}
protected: [.github, .gitea]   # The checks are to be passed, and not changed.
inputs:
  commit: {description: The commit whose checks have failed}
  failures: {description: What they said}
tasks:
  - alias: fix
    description: |
      Find why these checks fail, and fix the cause. Do not skip or weaken a test.
      {{ inputs.failures }}
    writes: [.]
    verify: make test
