//! Hadoop YARN's resource negotiation as embeddable state machines.
