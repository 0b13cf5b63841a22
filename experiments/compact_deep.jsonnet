// builtin:compact's fourth stage: what six layers have learnt moves into an encoder of twelve.
// MiniLM-L6 began as every second layer of MiniLM-L12, so each change has a layer to go to.
// From here on, the reader also learns how relevant a search engine would find each passage.
local sources = import 'lib/sources.libsonnet';

local moved(part, pairs) = [['%s.%d.' % [part, pair[0]], '%s.%d.' % [part, pair[1]]] for pair in pairs];

(import 'compact_manuals.jsonnet') {
  start:: sources.start('runs/compact_manuals'),
  pieces+:: { model_name: sources.encoder('cross-encoder/ms-marco-MiniLM-L12-v2') },
  cross_encoder:: 'cross-encoder/ms-marco-MiniLM-L6-v2',
  new_parts:: ['gates', 'relevance'],
  templated:: 2000,
  loose:: [{ type: 'qa_excerpt', share: 0.5 }, { type: 'qa_vague', share: 0.6 }] + $.varied,
  gated_layers:: [0, 1, 2, 4, 6, 8],

  random_seed: 3,
  numpy_seed: 3,
  pytorch_seed: 3,
  data_loader+: {
    mix: [
      { path: sources.natural, weight: 0.6, negatives: 0.4, augmenters: $.varied },
      { weight: 0.34, unanswerable_weight: 0.42 },
      { weight: 0.1, unanswerable_weight: 0, negatives: 0.4, augmenters: $.loose },
      { type: 'qa_templates', count: $.templated, augmenters: $.typed },
    ],
  },
  model+: {
    embedder+: { dropout: 0, threshold: 8e-4, growth: 1.3, gated_layers: $.gated_layers },
    relevance: { cross_encoder: $.cross_encoder },
    initializer: if $.start == 'none' then null else {
      regexes: [
        ['inputs.(?!match)|layers.(0|2|4|6|8|10)\\.', {
          type: 'qa_task_vector',
          model: $.start,
          renamed: moved('layers', [[2 * layer, layer] for layer in std.range(0, 5)]),
        }],
        ['gates|head|match', {
          type: 'qa_reader',
          model: $.start,
          renamed: moved('gates', std.mapWithIndex(function(gate, layer) [gate, std.ceil(layer / 2)], $.gated_layers)),
        }],
      ],
    },
  },
  // The first two layers read the most tokens, so freezing them saves a quarter of the time.
  trainer+: { no_grad: ['inputs', 'layers.[01]\\.'] },
}
