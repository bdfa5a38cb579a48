//! Faults of providers, disks and processes.
