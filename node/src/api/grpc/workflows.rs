//! `WorkflowService`.

use std::sync::Arc;

use futures_util::future::join_all;
use tassel_engine::Program;
use tassel_engine::limits;
use tassel_proto::v1::workflow_service_server::WorkflowService;
use tassel_proto::v1::*;
use tonic::{Request, Response};

use super::convert::{check_name, next_page, page_size, timestamp};
use super::{Api, Reply};
use crate::catalog::Version;
use crate::model::{Error, Result};
use crate::peer::Ping;

/// Checking a definition takes many times the memory of its text.
const COMPILED_GROWTH: usize = 8;
const MAX_DEFINITIONS: usize = 1000;

impl Api {
    async fn encode_workflow(&self, version: &Arc<Version>) -> Workflow {
        let program = self.catalog.get_program(version).await;
        Workflow {
            name: version.definition.name.to_string(),
            version: version.definition.version,
            description: program.map(|program| program.description().to_owned()).unwrap_or_default(),
            deploy_time: timestamp(version.definition.deployed_at),
        }
    }

    /// Stores all of the definitions, or none.
    async fn deploy_definitions(
        &self,
        requests: &[DeployRequest],
        dry_run: bool,
    ) -> Result<Vec<DeployResponse>> {
        if !(1..=MAX_DEFINITIONS).contains(&requests.len()) {
            let count = requests.len();
            return Err(Error::invalid(format!(
                "expected 1 to {MAX_DEFINITIONS} definitions, found {count}"
            )));
        }
        let mut files = Vec::new();
        for DeployRequest { definition, file_name } in requests {
            let file_name = if file_name.is_empty() { "definition" } else { file_name };
            limits::check_name("file name", file_name).map_err(Error::invalid)?;
            files.push((file_name, definition.as_str()));
        }
        let text_bytes: usize = files.iter().map(|(_, text)| text.len()).sum();
        let _permit = self.admission.working.reserve(text_bytes * COMPILED_GROWTH)?;
        let catalog = &self.catalog;
        let programs = catalog.check_all(&files).await?;
        let checked = Vec::from_iter(programs.into_iter().zip(files.iter().map(|(_, text)| *text)));
        if dry_run {
            catalog.refresh().await?;
            return Ok(checked
                .iter()
                .map(|(program, text)| self.predict_deployment(program, text))
                .collect());
        }
        let versions = catalog.install_all(checked, self.clock.now()).await?;
        // So that a `call` on any node finds them at once. A node that misses this reads them within a second.
        self.cluster.ping_peers(&self.cluster.list_peers(), Ping { deployed: true, rebalance: false }).await;
        let mut results = Vec::new();
        for (version, created) in versions {
            results.push(DeployResponse { workflow: Some(self.encode_workflow(&version).await), created });
        }
        Ok(results)
    }

    fn predict_deployment(&self, program: &Program, text: &str) -> DeployResponse {
        let newest = self.catalog.find_newest(program.name());
        let newest = newest.as_ref().map(|version| &version.definition);
        let unchanged = newest.filter(|definition| *definition.text == *text);
        let workflow = Workflow {
            name: program.name().to_owned(),
            version: newest.map_or(0, |definition| definition.version) + u32::from(unchanged.is_none()),
            description: program.description().to_owned(),
            deploy_time: unchanged.and_then(|definition| timestamp(definition.deployed_at)),
        };
        DeployResponse { workflow: Some(workflow), created: unchanged.is_none() }
    }
}

#[tonic::async_trait]
impl WorkflowService for Api {
    async fn deploy(&self, request: Request<DeployRequest>) -> Reply<DeployResponse> {
        Ok(Response::new(self.deploy_definitions(&[request.into_inner()], false).await?.remove(0)))
    }

    async fn deploy_all(&self, request: Request<DeployAllRequest>) -> Reply<DeployAllResponse> {
        let DeployAllRequest { definitions, dry_run } = request.into_inner();
        self.reply(DeployAllResponse { results: self.deploy_definitions(&definitions, dry_run).await? })
    }

    async fn get_workflow(&self, request: Request<GetWorkflowRequest>) -> Reply<GetWorkflowResponse> {
        let (request, catalog) = (request.into_inner(), &self.catalog);
        if request.version == 0 {
            catalog.refresh().await.map_err(Error::from)?;
        }
        let version =
            catalog.get_version(&check_name("workflow name", request.name)?, request.version).await?;
        let program = catalog.get_program(&version).await?;
        let steps = program.outline().iter().zip(0..).map(|(step, number)| Step {
            number,
            parent: step.parent,
            kind: step.kind.clone(),
            label: step.label.clone(),
            id: step.id.clone().unwrap_or_default(),
            line: step.line,
        });
        let (workflow, definition) =
            (Some(self.encode_workflow(&version).await), version.definition.text.to_string());
        self.reply(GetWorkflowResponse { workflow, definition, steps: steps.collect() })
    }

    async fn list_workflows(&self, request: Request<ListWorkflowsRequest>) -> Reply<ListWorkflowsResponse> {
        let (request, catalog) = (request.into_inner(), &self.catalog);
        catalog.refresh().await.map_err(Error::from)?;
        let size = page_size(request.page_size);
        let mut versions = catalog.list_newest(&request.page_token, size + 1);
        let next_page_token = next_page(&mut versions, size, |last| last.definition.name.to_string());
        let workflows = join_all(versions.iter().map(|version| self.encode_workflow(version))).await;
        Ok(Response::new(ListWorkflowsResponse { workflows, next_page_token }))
    }
}
