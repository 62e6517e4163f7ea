# SQLite is not linked: see sqlite.h.
libigpu_la_SOURCES += \
	src/ledger/batch.c src/ledger/batch.h \
	src/ledger/database.c src/ledger/database.h \
	src/ledger/folder.c src/ledger/folder.h \
	src/ledger/ledger.c src/ledger/ledger.h \
	src/ledger/schema.h \
	src/ledger/sqlite.c src/ledger/sqlite.h
