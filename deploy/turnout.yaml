# docs/serving.md has every setting. Check a change with `turnout serve --config turnout.yaml --dry-run`.
host: 0.0.0.0
port: 8080
store: /var/lib/turnout/store.sqlite

routers:
  - file: agents.turnout # paths start at this file's folder
    check: check.jsonl

keys:
  - { name: app, kind: routing, env: APP_KEY }
  - { name: ops, kind: admin, env: OPS_KEY }

log:
  texts: doubtful
  days: 7
