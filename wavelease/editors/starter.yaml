# Check it with `wavelease check plan.yaml`, and run it with `wavelease run plan.yaml`.
goal: Make this repository easier to start with
repo: .
budget: {usd: 5}
# setup: npm ci               # Runs in each checkout, before the agent.
tasks:
  - alias: survey
    agent: explore
    description: Find out how this project is built, run and tested.

  - alias: readme
    agent: scribe
    description: Correct and complete what the README says about building, running and testing.
    writes: [README.md]       # Only these paths can land. Tasks that share none run side by side.
    # verify: npm test        # Must pass before the change lands.
    depends_on: [survey]

  - alias: review
    agent: reviewer
    depends_on: [readme]
