"""The values behind missing, ordinal and censored cells, under any normal model of a row."""
