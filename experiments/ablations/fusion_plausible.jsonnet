// A second pointer learns the plausible answers, as in U-Net and Read+Verify.
(import 'fusion_report.jsonnet') { plausible_weight:: 1 }
