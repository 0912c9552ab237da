return require("spec.serve.gated").family("bert")
