// Word vectors and characters, before the features and the higher dropout (report 2, table 2).
(import 'fusion_report.jsonnet') { feature_set:: 'none', dropout:: 0.1 }
