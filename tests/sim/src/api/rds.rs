//! The Relational Database Service.

use serde_json::Value;

use super::error::elements;
use super::{ApiError, Dialect, perform};
use crate::Action;
use crate::server::{Request, Response};
use crate::world::World;

pub const VERSION: &str = "2014-10-31";
pub const BUNDLE_PATH: &str = "/global/global-bundle.pem";

#[derive(Debug, Clone)]
pub struct Database {
    pub name: String,
    pub kind: DatabaseKind,
    pub engine: &'static str,
    /// Its host and port, which it lacks while it is being created.
    pub endpoint: Option<(String, u16)>,
    pub allows_iam: bool,
    pub security_groups: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DatabaseKind {
    Instance,
    Cluster,
    Proxy,
}

impl Database {
    /// An available instance that takes IAM tokens. For Aurora and DocumentDB it is a cluster, whose reader is `ro.HOST`.
    /// For an engine's family, such as `MYSQL`, it is a proxy.
    pub fn new(name: &str, engine: &'static str, host: &str, port: u16) -> Self {
        let kind = match engine {
            "aurora-mysql" | "aurora-postgresql" | "docdb" => DatabaseKind::Cluster,
            "MYSQL" | "POSTGRESQL" | "SQLSERVER" => DatabaseKind::Proxy,
            _ => DatabaseKind::Instance,
        };
        let endpoint = Some((host.into(), port));
        Self { name: name.into(), kind, engine, endpoint, allows_iam: true, security_groups: Vec::new() }
    }

    pub fn in_group(mut self, id: &str) -> Self {
        self.security_groups.push(id.into());
        self
    }

    /// A proxy's description has no port.
    fn proxy_xml(&self) -> String {
        let mut fields = vec![("EngineFamily", self.engine), ("Status", "available")];
        fields.extend(self.endpoint.as_ref().map(|(host, _)| ("Endpoint", host.as_str())));
        let groups: String = self.security_groups.iter().map(|id| elements(&[("member", id)])).collect();
        let login = elements(&[("IAMAuth", if self.allows_iam { "REQUIRED" } else { "DISABLED" })]);
        elements(&fields)
            + &format!(
                "<VpcSecurityGroupIds>{groups}</VpcSecurityGroupIds><Auth><member>{login}</member></Auth>"
            )
    }

    fn xml(&self) -> String {
        if self.kind == DatabaseKind::Proxy {
            return self.proxy_xml();
        }
        let is_cluster = self.kind == DatabaseKind::Cluster;
        let endpoint = self.endpoint.as_ref().map(|(host, port)| {
            let (reader, port) = (format!("ro.{host}"), port.to_string());
            match is_cluster {
                true => elements(&[("ReaderEndpoint", &reader), ("Endpoint", host), ("Port", &port)]),
                false => format!("<Endpoint>{}</Endpoint>", elements(&[("Address", host), ("Port", &port)])),
            }
        });
        let status = if endpoint.is_some() { "available" } else { "creating" };
        let fields = elements(&[
            (if is_cluster { "Status" } else { "DBInstanceStatus" }, status),
            ("Engine", self.engine),
            ("IAMDatabaseAuthenticationEnabled", &self.allows_iam.to_string()),
        ]);
        // Its parts have a status and a port of their own.
        let group = elements(&[("Status", "active"), ("Port", "1")]);
        format!("<DomainMemberships><Member>{group}</Member></DomainMemberships>{fields}")
            + &endpoint.unwrap_or_default()
            + &self.memberships()
    }

    fn memberships(&self) -> String {
        let mut xml = String::new();
        for id in &self.security_groups {
            let fields = elements(&[("VpcSecurityGroupId", id), ("Status", "active")]);
            xml += &format!("<VpcSecurityGroupMembership>{fields}</VpcSecurityGroupMembership>");
        }
        format!("<VpcSecurityGroups>{xml}</VpcSecurityGroups>")
    }
}

pub async fn answer(world: &World, request: &Request, input: &Value) -> Response {
    let name = input["Action"].as_str().unwrap_or_default();
    let (action, kind, parameter, item, missing) = match name {
        "DescribeDBInstances" => (
            Action::DescribeDBInstances,
            DatabaseKind::Instance,
            "DBInstanceIdentifier",
            "DBInstance",
            "DBInstanceNotFound",
        ),
        "DescribeDBClusters" => (
            Action::DescribeDBClusters,
            DatabaseKind::Cluster,
            "DBClusterIdentifier",
            "DBCluster",
            "DBClusterNotFoundFault",
        ),
        "DescribeDBProxies" => {
            (Action::DescribeDBProxies, DatabaseKind::Proxy, "DBProxyName", "member", "DBProxyNotFoundFault")
        }
        _ => return ApiError::unknown_operation(name).response(Dialect::Xml),
    };
    let describe = |_: &_| {
        let id = super::required(input, parameter)?;
        let database = world.databases.lock().get(&(kind, id.to_lowercase())).cloned();
        database.ok_or_else(|| ApiError::new(404, missing, format!("{kind:?} {id} not found.")))
    };
    match perform(world, request, action, input, describe).await {
        Ok(database) => {
            let list = name.trim_start_matches("Describe");
            let result =
                format!("<{name}Result><{list}><{item}>{}</{item}></{list}></{name}Result>", database.xml());
            let namespace = format!("http://rds.amazonaws.com/doc/{VERSION}/");
            Dialect::Xml
                .response(200, format!("<{name}Response xmlns=\"{namespace}\">{result}</{name}Response>"))
        }
        Err(error) => error.response(Dialect::Xml),
    }
}

/// Answers as the host that publishes RDS's authorities.
pub async fn bundle(world: &World, request: &Request) -> Response {
    let read = |_: &_| {
        world.rds_bundle.lock().clone().ok_or_else(|| ApiError::new(404, "NoSuchKey", "No such key."))
    };
    match perform(world, request, Action::GetRdsBundle, &Value::Null, read).await {
        Ok(pem) => Response::new(pem.into()),
        Err(error) => error.response(Dialect::Xml),
    }
}
