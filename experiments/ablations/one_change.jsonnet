// A BiDAF that trains in minutes, for `qa-sweep --set change=...` to alter one thing at a time.
(import '../bidaf.jsonnet') + (import '../lib/muon.libsonnet') + {
  change:: 'none',
  local changes = [
    'none',
    'no_characters',
    'frozen_unknown',
    'neither',  // no characters, and a frozen <unk>
    'no_answer_weight',
    'no_features',
    'all_features',
    'verifier',
  ],
  local is(name) = $.change == name,
  assert std.member(changes, $.change) : 'change must be one of: ' + std.join(', ', changes),

  questions:: 64000,  // the first so many; null trains on all
  hidden:: 32,
  dropout:: 0,
  batch_size:: 32,
  character_width:: if is('no_characters') || is('neither') then 0 else 32,
  train_unknown:: !is('frozen_unknown') && !is('neither'),
  no_answer_weight:: if is('no_answer_weight') then 2 else 1,
  feature_set:: if is('no_features') then 'none' else if is('all_features') then 'all' else 'match',
  verifier:: is('verifier'),
  dataset_reader+: { max_instances: $.questions },
  trainer+: { num_epochs: 1, optimizer+: { lr: 8e-3 } },
}
