# litellm --config config.yaml; then ask for the model "auto".
model_list:
  - model_name: general
    litellm_params: &upstream
      model: openai/general-model
      api_base: os.environ/UPSTREAM_URL
      api_key: os.environ/UPSTREAM_KEY
  - model_name: coder
    litellm_params: {<<: *upstream, model: openai/code-model}
  - model_name: reasoner
    litellm_params: {<<: *upstream, model: openai/maths-model}
  - model_name: auto  # so that clients see it listed; the hook replaces it
    litellm_params: *upstream

litellm_settings:
  callbacks: hook.hook
