# yaml-language-server: $schema=../docs/routes.schema.json
routes:
  - name: invoices
    description: Invoices, charges and payment methods
    parent: billing
    target: http://127.0.0.1:9001
    examples:
      - I was charged twice this month
      - where can I download my last invoice?
      - change the card that you bill
      - what is this 12 euro fee?
      - add our VAT number to the receipt
      - my payment was declined

  - name: refunds
    description: Money back for an order or a subscription
    parent: billing
    target: http://127.0.0.1:9001
    tools: [find_order, issue_refund]
    examples:
      - I want my money back
      - the lamp arrived broken, please refund it
      - how long does a refund take?
      - can I return this for a full credit?
      - text: I renewed by mistake and need that reversed
        channel: email
      - messages:
          - {role: assistant, content: "Shall I refund order 48213?"}
          - {role: user, content: "yes, do that"}

  - name: sign_in
    description: Passwords, two-factor codes and locked accounts
    parent: accounts
    metadata: {team: identity, priority: 2}
    examples:
      - reset my password
      - I never get the six-digit code
      - it says my account is locked
      - I lost the phone with my authenticator

  - name: delete_account
    description: Closing an account and erasing its data
    parent: accounts
    min_confidence: 0.95
    examples:
      - close my account for good
      - erase everything you hold about me
      - how do I remove my profile?

negatives:
  - tell me a joke
  - what is the capital of Peru?
  - write a poem about autumn
