# wavelease trigger add nightly examples/nightly-dependencies.yaml --repo URL --cron "0 2 * * *"
goal: Update the dependencies
deliver: pr
budget: {usd: 5}
fix: {agent: engineer, writes: [.]}   # A model is called only if the update breaks the tests.
tasks:
  - alias: update
    description: Update the dependencies
    run: npm update --package-lock-only
    writes: [package-lock.json]
  - {alias: tests, agent: tester, run: npm ci && npm test, depends_on: update}
