// QANet on Transformer-XL's states and the features, which blew up in report 2 (section 4).
(import 'qanet_report.jsonnet') { language_model:: 'transformer_xl', feature_set:: 'all' }
