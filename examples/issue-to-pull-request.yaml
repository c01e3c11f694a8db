# wavelease trigger add issues examples/issue-to-pull-request.yaml --repo URL --issue-label agent
goal: Resolve issue {{ inputs.issue }}, {{ inputs.title }}
deliver: pr
budget: {usd: 10}
protected: [.github, .gitea]
inputs:
  issue: {description: Its number}
  title: {description: Its title}
  body: {description: Its text}
tasks:
  - alias: resolve
    description: |
      Resolve this issue with the smallest change that does, and add a test.
      {{ inputs.body }}
    writes: [.]
    verify: make test
  - {alias: review, agent: reviewer, depends_on: resolve, passes: 1}
