//! Finds a database by its name.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Database, is_proxy};
use crate::aws::api::{ApiRequest, from_xml};
use crate::aws::call::{Repeat, without_evicting};
use crate::aws::sign::escape;
use crate::aws::{Aws, optional_calls};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::protocol::database::{mysql, postgres};

const SQL_SERVER_PORT: u16 = 1433;

/// The answer to a `Describe` call that names one instance, cluster or proxy.
#[derive(Deserialize)]
struct DescribeAnswer<T> {
    #[serde(rename = "DescribeDBInstancesResult")]
    #[serde(alias = "DescribeDBClustersResult", alias = "DescribeDBProxiesResult")]
    result: DescribeResult<T>,
}

#[derive(Deserialize)]
struct DescribeResult<T> {
    #[serde(rename = "DBInstances", alias = "DBClusters", alias = "DBProxies")]
    list: Only<T>,
}

#[derive(Deserialize)]
struct Only<T> {
    #[serde(rename = "DBInstance", alias = "DBCluster", alias = "member")]
    only: T,
}

/// A list in RDS's XML.
#[derive(Deserialize)]
struct Members<T> {
    #[serde(default = "Vec::new", alias = "VpcSecurityGroupMembership")]
    member: Vec<T>,
}

/// An instance or a cluster. A cluster's `Endpoint` is a host, with the port beside it.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Description<Endpoint> {
    endpoint: Option<Endpoint>,
    reader_endpoint: Option<String>,
    port: Option<u16>,
    engine: String,
    #[serde(alias = "DBInstanceStatus")]
    status: String,
    #[serde(default, rename = "IAMDatabaseAuthenticationEnabled")]
    allows_iam: bool,
    vpc_security_groups: Option<Members<Membership>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InstanceEndpoint {
    address: Option<String>,
    port: Option<u16>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Membership {
    vpc_security_group_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Proxy {
    endpoint: Option<String>,
    engine_family: String,
    status: String,
    default_auth_scheme: Option<String>,
    auth: Option<Members<ProxyLogin>>,
    vpc_security_group_ids: Option<Members<String>>,
}

#[derive(Deserialize)]
struct ProxyLogin {
    #[serde(default, rename = "IAMAuth")]
    iam: String,
}

impl Aws {
    /// Finds the instance with this name, or else the cluster or the proxy. `NAME/reader` is a cluster's reader, and
    /// `NAME/proxy` is only a proxy. Permission to describe its own kind is enough for each of these.
    pub async fn find_database(&self, name: &str) -> Result<Database, Failure> {
        let location = self.location()?;
        let found = match name.rsplit_once('/') {
            None if name.contains(".rds.") => {
                Err(Kind::Destination.because("that is a host").hint("give the part before its first dot"))
            }
            None => self.find_any_kind(name).await,
            Some((cluster, "reader")) => self.find_cluster(cluster, |it| it.reader_endpoint.take()).await,
            Some((proxy, "proxy")) => self.find_proxy(proxy).await,
            Some(_) => {
                Err(Kind::Usage.because("a name can end in /reader or /proxy, and has no other slash"))
            }
        };
        found.map_err(|failure| failure.context(format_args!("can't find the database {name} in {location}")))
    }

    /// Finds the database whose endpoint is `host`, if that is one of RDS's and the caller may describe it.
    pub async fn database_at(&self, host: &str, port: u16) -> Option<Database> {
        let host = host.to_ascii_lowercase();
        let (name, domain) = host.split_once('.').filter(|(_, domain)| domain.contains(".rds."))?;
        let suffix = match domain {
            _ if domain.starts_with("cluster-ro-") => "/reader",
            _ if is_proxy(&host) => "/proxy",
            _ => "",
        };
        let found = optional_calls(self.find_database(&format!("{name}{suffix}"))).await;
        let database = found.ok().filter(|database| database.host == host)?;
        Some(Database { port, ..database })
    }

    async fn find_any_kind(&self, name: &str) -> Result<Database, Failure> {
        let mut denial = None;
        let mut is_absent = |outcome: &Result<Database, Failure>| match outcome {
            Err(failure) if failure.kind == Kind::Denied => {
                denial.get_or_insert(failure.clone());
                true
            }
            Err(failure) => failure.cause == Some(Cause::NoSuchDatabase),
            Ok(_) => false,
        };
        let instance = without_evicting(self.find_db_instance(name)).await;
        if !is_absent(&instance) {
            return instance;
        }
        let cluster = self.find_cluster(name, |it| it.endpoint.take()).await;
        if !is_absent(&cluster) {
            return cluster;
        }
        // A proxy often has its cluster's name, and must not stand in for one that the caller may not see.
        if let Some(denial) = denial {
            let hint = format!("{}; a proxy is named as {name}/proxy", denial.advice().unwrap_or_default());
            return Err(denial.hint(hint));
        }
        // Most policies have no need to allow this, so its denial must not hide a name that is mistyped.
        let (kinds, hint) = match optional_calls(self.find_proxy(name)).await {
            Err(Failure { kind: Kind::Denied, .. }) => {
                ("instance or cluster", "; to find an RDS Proxy, the caller needs rds:DescribeDBProxies")
            }
            Err(Failure { cause: Some(Cause::NoSuchDatabase), .. } | Failure { kind: Kind::Other, .. }) => {
                ("instance, cluster or proxy", "")
            }
            proxy => return proxy,
        };
        let absence = Kind::Destination.because(format!("no {kinds} has that name"));
        Err(absence.hint(format!("check the name, the region and the profile{hint}")))
    }

    async fn find_db_instance(&self, name: &str) -> Result<Database, Failure> {
        let mut instance: Description<InstanceEndpoint> =
            self.describe_in_rds("DescribeDBInstances", "DBInstanceIdentifier", name).await?;
        let endpoint = instance.endpoint.take();
        instance.at(endpoint.and_then(|it| it.address.zip(it.port)))
    }

    /// Finds a cluster, at the one of its hosts that `take_host` picks.
    async fn find_cluster(
        &self,
        name: &str,
        take_host: fn(&mut Description<String>) -> Option<String>,
    ) -> Result<Database, Failure> {
        let mut cluster = self.describe_in_rds("DescribeDBClusters", "DBClusterIdentifier", name).await?;
        let address = take_host(&mut cluster).zip(cluster.port);
        cluster.at(address)
    }

    async fn find_proxy(&self, name: &str) -> Result<Database, Failure> {
        let proxy: Proxy = self.describe_in_rds("DescribeDBProxies", "DBProxyName", name).await?;
        let engine_name = proxy.engine_family.to_ascii_lowercase();
        // A proxy's port can't be chosen.
        let port = match engine_name.as_str() {
            "mysql" => mysql::PORT,
            "postgresql" => postgres::PORT,
            _ => SQL_SERVER_PORT,
        };
        let allows_iam = proxy.default_auth_scheme.as_deref() == Some("IAM_AUTH")
            || members(proxy.auth).any(|login| login.iam != "DISABLED");
        Ok(Database {
            host: proxy.endpoint.ok_or_else(|| no_endpoint(&proxy.status))?,
            port,
            engine_name,
            allows_iam,
            security_groups: members(proxy.vpc_security_group_ids).collect(),
        })
    }

    async fn describe_in_rds<T: DeserializeOwned>(
        &self,
        operation: &str,
        parameter: &str,
        name: &str,
    ) -> Result<T, Failure> {
        // With no name, RDS would describe them all.
        if name.is_empty() {
            return Err(Kind::Usage.because("there is no name before the slash"));
        }
        let form = format!("Action={operation}&Version=2014-10-31&{parameter}={}", escape(name));
        let action = format!("rds:{operation}");
        let answer = self.call_api(ApiRequest::query(&action, form), Repeat::Briefly).await?;
        let answer: DescribeAnswer<T> = from_xml(operation, &answer)?;
        Ok(answer.result.list.only)
    }
}

impl<Endpoint> Description<Endpoint> {
    fn at(self, address: Option<(String, u16)>) -> Result<Database, Failure> {
        let (host, port) = address.ok_or_else(|| no_endpoint(&self.status))?;
        let security_groups = members(self.vpc_security_groups).map(|it| it.vpc_security_group_id).collect();
        Ok(Database { host, port, engine_name: self.engine, allows_iam: self.allows_iam, security_groups })
    }
}

fn members<T>(list: Option<Members<T>>) -> impl Iterator<Item = T> {
    list.into_iter().flat_map(|list| list.member)
}

fn no_endpoint(status: &str) -> Failure {
    Kind::Destination
        .because(format!("it has no endpoint, and its status is {status}"))
        .hint("try again once it is available")
}
