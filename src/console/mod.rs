//! The web console. It keeps no data, and makes every request to the API server as the viewer.
//!
//! | File | Job |
//! |---|---|
//! | [`local`], [`in_cluster`] | starting the console, for `kubectl tf ui` and for the chart |
//! | [`viewer`] | identifying the viewer: by [`token`] on loopback, or by [`oidc`] and [`impersonation`] |
//! | [`routes`] | every route, and the checks and headers that all routes share |
//! | [`fleet`], [`screens`], [`actions`] | the JSON that the page reads and posts |
//! | `page/` | the page: plain JavaScript modules, which are embedded as they are |

mod actions;
mod fleet;
mod impersonation;
pub mod in_cluster;
pub mod local;
mod metrics;
mod oidc;
mod problem;
mod routes;
mod screens;
mod sets;
mod token;
mod viewer;
