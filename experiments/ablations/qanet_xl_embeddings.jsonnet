// QANet on Transformer-XL's states and the features, which blew up in report 2 (section 4).
(import 'qanet_report.jsonnet') { contextual:: $.transformer_xl, features:: $.all_features }
