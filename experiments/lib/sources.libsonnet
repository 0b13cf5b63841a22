// Where data, vectors and pretrained models come from. Each variable may be left unset.
local variable(name, default) = if std.extVar(name) == '' then default else std.extVar(name);
local squad(file) = 'https://rajpurkar.github.io/SQuAD-explorer/dataset/' + file + '.json';

{
  train(version):: variable('QA_TRAIN', squad('train-v' + version)),
  dev(version):: variable('QA_DEV', squad('dev-v' + version)),
  vectors:: variable('QA_VECTORS', 'https://huggingface.co/stanfordnlp/glove/resolve/main/glove.840B.300d.zip'),
  encoder(default):: std.strReplace(variable('QA_ENCODER', default), 'hf://', ''),
  start(default):: variable('QA_START', default),
  natural:: variable('QA_NATURAL', 'natural-train.jsonl'),
  pipeline:: variable('QA_PIPELINE', 'en_core_web_sm'),
  teacher(default):: (local name = variable('QA_TEACHER', default); if name == 'none' then null else name),
}
