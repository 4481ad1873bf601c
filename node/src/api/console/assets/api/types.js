// The JSON form of proto/tassel/v1. Its 64-bit integer fields are strings.

/**
 * @typedef {{ role: string, name: string }} User
 * @typedef {{ type: string, message: string, data: unknown }} Fault
 * @typedef {{ workflow?: string, statuses?: string[], id_prefix?: string, cause?: string }} Filter
 * @typedef {{ workflow: string, status: string, cause: string, count: string }} Group
 * @typedef {{ batch: string, groups: Group[], next_page_token: string }} SelectionPage
 * @typedef {{ instance_id: string, code: string, message: string }} Refusal
 * @typedef {{ done: number, passed: number, refusals: Refusal[], remaining_batch: string }} RepairResult
 * @typedef {{ name: string, value: unknown, scope: string }} Variable
 * @typedef {{ id: string, step: number, error: Fault, start_time: string }} Incident
 * @typedef {{ name: string, version: number, description: string, deploy_time: string }} Workflow
 * @typedef {{ workflow: Workflow, definition: string, steps: Step[] }} Definition
 * @typedef {{ name: string, slots: number, node: string }} Worker
 * @typedef {{ task: string, waiting: string, running: string, oldest_time?: string, workers: Worker[] }} TaskQueue
 * @typedef {{ cluster_id: string, partitions: number, nodes: { address: string, partitions: number }[] }} Cluster
 */

/**
 * @typedef {object} Step
 * @property {number} number
 * @property {number} [parent]
 * @property {string} kind
 * @property {string} label
 * @property {string} id
 * @property {number} line
 * @property {boolean} [branch] whether it is an event branch; `getWorkflow` adds this
 */

/**
 * @typedef {object} Summary
 * @property {string} id
 * @property {string} workflow
 * @property {number} version
 * @property {string} status
 * @property {string[]} causes
 * @property {string} create_time
 * @property {string} update_time
 */

/**
 * @typedef {object} Wait
 * @property {string} kind
 * @property {string} name
 * @property {string} [key]
 * @property {number} step
 * @property {string} start_time
 * @property {string} [due_time]
 * @property {number} lost_deliveries
 * @property {string} [redelivery_time]
 * @property {string} [cancel_deadline]
 * @property {number} attempt
 */

/**
 * @typedef {object} Instance
 * @property {Summary} instance
 * @property {{ status: string, output: unknown, error?: Fault }} outcome
 * @property {unknown} input
 * @property {string} parent_id
 * @property {Variable[]} variables
 * @property {Wait[]} waits
 * @property {Incident[]} incidents
 * @property {{ step: number, count: number }[]} active_steps
 * @property {number[]} finished_steps
 * @property {{ queue: string, count: number }[]} unread
 * @property {number} omitted_variables
 * @property {number} omitted_waits
 * @property {number} omitted_incidents
 */

/**
 * @typedef {object} Entry
 * @property {string} number
 * @property {string} time
 * @property {string} kind
 * @property {number} [step]
 * @property {string} step_id
 * @property {string} name
 * @property {unknown} data
 * @property {number} attempt
 * @property {string} actor
 */

export {};
