//! Sockets, to the hosts and ports that were granted.

use std::{io::ErrorKind, net::TcpStream};

use crate::{
    Error, Result, Rights, rights,
    tool::{Need, Parameter},
};

rights! {
    Connect = ["connect"];
}

/// While a tool holds this, `std::net` reaches the slot's destinations, and so do libraries built on it.
pub struct Tcp(());

impl Parameter for Tcp {
    fn need(slot: &'static str) -> Need {
        Need::slot::<Connect>(slot, "tcp")
    }

    fn open(_: &'static str) -> Result<Self> {
        Ok(Self(()))
    }
}

impl Tcp {
    /// `address` is `HOST:PORT`, as it was granted.
    pub fn connect(&self, address: &str) -> Result<TcpStream> {
        TcpStream::connect(address).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => {
                Error::denied(format!("{address} was not granted. Ask the operator."))
            }
            _ => Error::unavailable(format!(
                "can't connect to {address} ({error}). It may be down, or not granted."
            )),
        })
    }
}
