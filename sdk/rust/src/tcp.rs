//! Sockets, to the hosts and ports that were granted.

use std::{io::ErrorKind, net::TcpStream};

use crate::{
    Error, Result, rights,
    tool::{Need, Parameter},
};

rights! {
    Connect = ["connect"];
}

/// While a tool holds this, `std::net` reaches the slot's destinations, and so do libraries built on it.
pub struct Tcp(&'static str);

#[derive(serde::Deserialize)]
#[non_exhaustive]
pub struct Destination {
    pub host: String,
    pub port: u16,
    pub name: Option<String>,
}

impl Parameter for Tcp {
    fn need(slot: &'static str) -> Need {
        Need::slot::<Connect>(slot, "tcp")
    }

    fn open(slot: &'static str) -> Result<Self> {
        Ok(Self(slot))
    }
}

impl Tcp {
    pub fn destinations(&self) -> Result<Vec<Destination>> {
        crate::context::grants(self.0)
    }

    pub fn connect(&self, host: &str, port: u16) -> Result<TcpStream> {
        let address = format!("{host}:{port}");
        TcpStream::connect((host, port)).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => {
                Error::denied(format!("{address} was not granted. Ask the operator."))
            }
            _ => Error::unavailable(format!(
                "can't connect to {address} ({error}). It may be down, or not granted."
            )),
        })
    }
}
