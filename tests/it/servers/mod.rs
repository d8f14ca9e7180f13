//! Starting the binary, and the Redis that it runs as its child.

mod embedded;
mod embedded_files;
mod startup;
