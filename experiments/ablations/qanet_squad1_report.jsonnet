// 96 wide on SQuAD 1.1, so it never abstains (report 1, 4.4.1).
(import 'qanet_hidden_96.jsonnet') { squad_version:: '1.1', model+: { abstains: false } }
