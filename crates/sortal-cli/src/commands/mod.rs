pub mod audit;
pub mod embed;
pub mod evaluate;
pub mod inspect;
pub mod policy;
pub mod predict;
pub mod shift;
pub mod train;
