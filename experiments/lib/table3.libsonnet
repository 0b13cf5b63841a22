// Report 1's table 3 holds every setting equal across its four models, and does not scale p0.
{
  as_reported:: true,
  hidden:: 128,
  heads:: 4,
  dropout:: 0.1,
  no_answer_factor:: 1,
  reported_batch_size:: 32,
  reported_trainer:: $.qanet_trainer,
  model+: { max_answer_length: 30 },
}
