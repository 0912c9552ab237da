--- The path of the native MPI module. Without one, an error says what to install.
return package.searchpath("lumat.mpi", package.cpath)
  or error(
    "lumat.dist: lumat was built without MPI; install Open MPI (on Debian and Ubuntu: "
      .. "apt-get install libopenmpi-dev openmpi-bin), then build and install lumat again",
    0
  )
