nlu:
- intent: a
  examples: |
    - to [Oslo](city) or [x]{"entity":"y"}
- synonym: s
  examples: "- t"
