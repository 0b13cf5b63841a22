// For short runs on a CPU: more steps in an epoch, and sooner at the full rate.
{
  batch_size:: 32,
  trainer+: { learning_rate_scheduler+: { warmup_steps: 50 } },
}
