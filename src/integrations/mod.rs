//! One file for each kind or family of kinds, with its descriptor and its parser; and the registry.

mod app_wrapper;
mod cron_job;
mod deployment;
mod job;
mod job_set;
mod kubeflow;
mod leader_worker_set;
mod pod;
mod ray;
mod ray_cluster;
mod replica_set;
mod serving;
mod spark_application;
mod spark_resources;
mod stateful_set;
mod train_job;
mod training_runtime;

use crate::job::descriptor::Registry;

pub static REGISTRY: Registry = &[
    &job::JOB,
    &pod::POD,
    &job_set::JOB_SET,
    &deployment::DEPLOYMENT,
    &stateful_set::STATEFUL_SET,
    &kubeflow::PYTORCH_JOB,
    &kubeflow::TF_JOB,
    &kubeflow::XGBOOST_JOB,
    &kubeflow::PADDLE_JOB,
    &kubeflow::JAX_JOB,
    &kubeflow::MPI_JOB,
    &train_job::TRAIN_JOB,
    &ray::RAY_JOB,
    &ray::RAY_CLUSTER,
    &ray::RAY_SERVICE,
    &app_wrapper::APP_WRAPPER,
    &spark_application::SPARK_APPLICATION,
    &leader_worker_set::LEADER_WORKER_SET,
    &replica_set::REPLICA_SET,
    &cron_job::CRON_JOB,
];
