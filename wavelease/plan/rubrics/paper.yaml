description: What a research paper sets out to do, does and finds.
rubric: |
  Take what the authors themselves claim, and not what they report of others. One claim is one
  statement. Keep each number with its unit, its uncertainty and what it was measured on. Say no
  more than the authors do: a "may" stays a "may".
synthesis:
  label: Papers
  dimensions:
    question: The problem, and the hypothesis
    method: The design, the data and the measures
    findings: Results, with their sizes
    limitations: What the results do not show
    future-work: What is left open
