libigpu_la_SOURCES += \
	src/ledger/ledger.h \
	src/ledger/schema.h
