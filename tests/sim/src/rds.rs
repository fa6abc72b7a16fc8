//! What an RDS database asks of an IAM password.

use bytes::Bytes;

use crate::Identity;
use crate::sigv4::{Claim, decode_query};
use crate::world::World;

pub fn verify(world: &World, token: &str, address: &str, user: &str) -> Result<Identity, String> {
    let query = token.strip_prefix(&format!("{address}/?")).ok_or(format!("it is not for {address}"))?;
    for (key, expected) in [("Action", "connect"), ("DBUser", user), ("X-Amz-Expires", "900")] {
        let values: Vec<_> = decode_query(query).filter(|pair| pair.0 == key).map(|pair| pair.1).collect();
        if values != [expected] {
            return Err(format!("its {key} is {values:?}, not {expected:?}"));
        }
    }
    let request = hyper::Request::get(format!("/?{query}")).header("host", address);
    let request = request.body(Bytes::new()).map_err(|error| error.to_string())?;
    let claim = Claim::of(&request)?.ok_or("it is not signed")?;
    if claim.region != world.options.region {
        return Err(format!("it is signed for {}, not {}", claim.region, world.options.region));
    }
    world.keys.lock().authenticate(&request, "rds-db").map_err(|refusal| refusal.to_string())
}
