/* Stands in for the header of a build --without-level-zero. */
#undef IGPU_HAVE_LEVEL_ZERO
