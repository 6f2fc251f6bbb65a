# A coding fleet: agents from four vendors, CI, linters, model reviewers and a human.
#   ave check examples/fleet.yaml
#   ave apply examples/fleet.yaml --data-dir ave-data
# Skills and costs are illustrations. AVE treats skills as a prior, and learns the rest.

policy:
  window_s: 600
  review_capacity: 400   # cost units of machine checks per window
  human_capacity: 60
  escape_target: 0.02    # at most 2% of what AVE accepts alone may be defective
  false_reject_target: 0.1
  risk_targets:
    critical: {escape_target: 0.005}
  audit_rate: 0.03       # the least; AVE asks for more while that earns autonomy

x-agent: &agent
  capabilities: [python, typescript]
  capacity: 40
  timeout_s: 3600

workers:
  claude-agent:
    <<: *agent
    family: anthropic
    version: "2026-02"
    capabilities: [python, typescript, database]
    skills: {bugfix: 0.85, feature: 0.8, migration: 0.75, docs: 0.8}
    cost: 3
  codex-agent:
    <<: *agent
    family: openai
    version: "2026-01"
    capabilities: [python, typescript, database]
    skills: {bugfix: 0.8, feature: 0.8, migration: 0.7, docs: 0.75}
    cost: 2.5
  gemini-agent:
    <<: *agent
    family: google
    version: "2026-02"
    skills: {bugfix: 0.75, feature: 0.7, docs: 0.85}
    cost: 1.5
  qwen-local:
    family: qwen
    version: "32b"
    capabilities: [python]
    skills: {bugfix: 0.55, docs: 0.7}
    max_risk: medium
    capacity: 8
    cost: 0.3
    hosted: false

verifiers:
  ci:
    family: ci
    kind: test
    validators: [unit-tests]
    automatic: true      # it runs on every push
    max_runs: 2          # one rerun, for flakes
    timeout_s: 2700
  integration:
    family: staging
    kind: test
    validators: [integration-tests]
    capacity: 20
    max_runs: 3
    cost: 4
  ruff:
    family: ruff
    kind: static         # all static checks together count as one family
    validators: [lint]
    automatic: true
    cost: 0.05
  mypy:
    family: mypy
    kind: static
    validators: [types]
    automatic: true
    cost: 0.1
  claude-review:
    family: anthropic    # never counts for claude-agent's work
    kind: model
    capacity: 30
    cost: 1.5
    timeout_s: 900
  gpt-review:
    family: openai
    kind: model
    capacity: 30
    cost: 1.2
    timeout_s: 900
  gemini-review:
    family: google
    kind: model
    capacity: 30
    cost: 0.8
    timeout_s: 900
  maintainer:
    family: maintainers
    kind: human
    capacity: 10
    cost: 10

# The kinds of work that the fleet is meant for, as WorkUnit fields. `ave check` rehearses each one.
work:
  docs:
    risk: low
    required_validators: [lint]
  bugfix:
    risk: medium
    required_capabilities: [python]
    required_validators: [unit-tests, lint]
    max_attempts: 3
  feature:
    risk: high
    required_validators: [unit-tests, lint, types]
    max_attempts: 2
  migration:
    risk: critical
    required_capabilities: [database]
    required_validators: [unit-tests, integration-tests]
    human_checkpoint: true
    max_attempts: 2
