// QANet on SQuAD 1.1, with 4 heads and our recipe.
(import 'qanet_squad1_report.jsonnet') { heads:: 4, as_reported:: false }
