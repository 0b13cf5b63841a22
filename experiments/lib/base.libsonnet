// What every experiment shares. Fields with `::` are settings for experiments to change.
local sources = import 'sources.libsonnet';

{
  squad_version:: '2.0',
  batch_size:: 32,
  teacher:: sources.teacher(null),

  train_data_path: sources.train($.squad_version),
  validation_data_path: sources.dev($.squad_version),
  datasets_for_vocab_creation: ['train'],
  dataset_reader: { type: 'qa_squad' },
  data_loader: { type: 'qa_windows', batch_size: $.batch_size, training: true } + (
    if $.teacher == null then {} else { type: 'qa_distilling', teacher: $.teacher }
  ),
  validation_data_loader: { type: 'qa_windows' },
  model: { type: 'qa_span' },
  trainer: {
    type: 'qa_trainer',
    num_epochs: 30,
    patience: 5,
    grad_norm: 5,
    checkpointer: { type: 'qa_atomic', save_every_num_batches: 500 },
    callbacks: [{ type: 'tensorboard' }],
  },
}
