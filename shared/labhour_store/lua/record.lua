record(given.kind, given, ARGV[2])
