routes:
  - name: a
    parent: p
    metadata: {k: [1]}
    examples: &e [pay, {text: x}]
  - name: b
    examples: *e
negatives: [no]
