// The reader that ships as builtin:compact.
import 'compact_squad.jsonnet'
