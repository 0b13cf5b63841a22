// Report 2's final model at half its width, with a frozen MiniLM in Transformer-XL's place.
local sources = import 'lib/sources.libsonnet';
local minilm = 'cross-encoder/ms-marco-MiniLM-L6-v2';

(import 'fusion.jsonnet') + (import 'lib/muon.libsonnet') + {
  hidden:: 64,
  embedding_width:: 96,
  dropout:: 0.1,
  language_model:: 'hugging_face',
  hugging_face+:: {
    model_name: sources.encoder(minilm),
    // Its sixth layer serves its own task, which is to rank passages.
    num_layers: if self.model_name == minilm then 5,
  },
  trainer+: { num_epochs: 2 },
}
