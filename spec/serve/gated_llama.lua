return require("spec.serve.gated").family("llama")
