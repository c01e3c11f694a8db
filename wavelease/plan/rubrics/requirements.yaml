description: What a specification asks of an implementation.
rubric: |
  Take each requirement: what an implementation must, should or may do, and each limit, format and
  default. One claim is one requirement. Begin its title with its force: MUST, MUST NOT, SHOULD,
  SHOULD NOT or MAY. Keep its conditions and exceptions, and quote them with it. Leave out
  examples, history and reasons.
synthesis:
  label: Requirements
  dimensions:
    behaviour: What happens, and in which order
    formats: Syntax, encodings, names and fields
    limits: Sizes, times, counts and defaults
    errors: What is refused, and how a failure is told
    security: Trust, secrets and permissions
    compatibility: Versions, extensions and what is deprecated
