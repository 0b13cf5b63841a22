// fusion_minilm_quick with a deeper frozen MiniLM, a wider reader and more epochs.
local sources = import 'lib/sources.libsonnet';
local minilm = 'cross-encoder/ms-marco-MiniLM-L12-v2';

(import 'fusion_minilm_quick.jsonnet') {
  hidden:: 96,
  embedding_width:: 128,
  dropout:: 0.2,
  hugging_face+:: {
    model_name: sources.encoder(minilm),
    // Of its twelve layers, the eighth says most about where an answer lies.
    num_layers: if self.model_name == minilm then 8,
  },
  trainer+: {
    num_epochs: 4,
    optimizer+: { lr: 3e-3, weight_decay: 0.1 },
    moving_average: { type: 'qa_exponential', decay: 0.999 },
  },
}
