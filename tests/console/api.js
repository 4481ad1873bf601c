// A node's JSON API, for setting up what the browser then looks at.

/** Calls such as `api("Instance/Start", {…})`. A body may be text, to send digits that a double would lose. */
export function connect(url, token) {
  const text = async (method, body = {}) => {
    const response = await fetch(`${url}/v1/${method}`, {
      method: "POST",
      headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const answer = await response.text();
    if (!response.ok) throw Object.assign(new Error(`${method}: ${answer}`), { status: response.status });
    return answer;
  };
  const api = async (method, body) => JSON.parse(await text(method, body));
  return Object.assign(api, {
    text,
    deploy: (definition) => api("Workflow/Deploy", { definition }),
    start: (workflow, instance_id, input = null) => api("Instance/Start", { workflow, instance_id, input }),
    status: async (instance_id) => (await api("Instance/GetInstance", { instance_id })).instance.status,
    /** Answers one task with `{output}` or `{failure}`. */
    async answer(task, outcome) {
      const { tasks } = await api("Worker/PollTasks", { tasks: [task], name: "test-worker" });
      await api("Worker/ReportResults", { results: [{ token: tasks[0].token, ...outcome }] });
    },
  });
}
