//! The set's rules against a model of everything else: a repository, an API server whose watch may be behind, and
//! members that apply what they are told to. A reconcile may be cut off after any write.

mod cases;
mod invariants;
mod members;
mod script;
mod world;
